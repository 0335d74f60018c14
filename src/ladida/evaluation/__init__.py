"""Scoring text from any system against text by people. Each metric can be imported alone."""
