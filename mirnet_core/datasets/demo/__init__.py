"""The synthetic demo set: drawn tongues that show the 22 TongueAtlas labels."""
