"""Readers and writers: the stdin formats, tables, rasters, pictures and maps."""
