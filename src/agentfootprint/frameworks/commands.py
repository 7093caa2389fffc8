"""The commands whose effect a scan can estimate, as a remedy's `command` spells them."""

MIGRATE = "agentfootprint migrate {store} {new_store}"
# `cli.printed_commands` reads these three back, to plan them.
SLIM = "agentfootprint slim {sessions} --archive {archive}"
PRUNE_IDLE = "agentfootprint prune {sessions} --idle {idle} --archive {archive}"
TRIM = "agentfootprint prune {sessions} --keep-checkpoints 1 --archive {archive}"
