"""What people can teach a store, and how far they can trust it."""
