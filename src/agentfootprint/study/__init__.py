"""Whether the agents on a leaderboard that store more also solve more."""
