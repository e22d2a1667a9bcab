"""CAPO's API: its types, their two versions, the CRDs, and the fields that may not change."""
