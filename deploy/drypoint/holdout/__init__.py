"""Keeping pictures, and every copy of them, out of training and calibration."""
