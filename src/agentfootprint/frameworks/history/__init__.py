"""Conversations, rebuilt from retained bytes without importing any framework."""
