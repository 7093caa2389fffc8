"""The only code that changes a user's store: plan, keep, apply, reclaim, check and restore."""
