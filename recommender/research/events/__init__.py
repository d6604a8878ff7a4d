"""The study of Fang, Li and Zhu (2019), on an event corpus with gold mentions."""
