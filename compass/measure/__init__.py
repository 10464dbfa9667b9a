"""Measuring the gate: labelled cases, error rates and calibration."""
