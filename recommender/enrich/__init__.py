"""What one record says: its type, its role, and whether it holds a problem and its fix in one."""
