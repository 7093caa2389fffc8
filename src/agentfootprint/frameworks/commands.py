"""The commands whose effect a scan can estimate, as a remedy's `command` spells them."""

VACUUM = "sqlite3 {store} VACUUM"
CHECKPOINT_LOG = 'sqlite3 {store} "PRAGMA wal_checkpoint(TRUNCATE)"'
MIGRATE = "agentfootprint migrate {store} {new_store}"
# `cli.printed_prunes` reads these two back, to plan them.
PRUNE_IDLE = "agentfootprint prune {sessions} --idle {idle} --archive {archive}"
TRIM = "agentfootprint prune {sessions} --keep-checkpoints 1 --archive {archive}"
