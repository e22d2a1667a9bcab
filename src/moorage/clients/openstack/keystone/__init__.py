"""Logging in to Keystone, and keeping its token."""
