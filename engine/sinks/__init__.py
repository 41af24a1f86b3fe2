"""Delivery of events to sinks, shared by the monitor and the SDK. Standard library only."""
