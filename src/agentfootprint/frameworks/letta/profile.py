"""Where Letta keeps its transcripts. Their records are labelled by the general rules."""

from agentfootprint.frameworks.profile import KeyRules, Location, Profile, SettingsLocation

PROFILE = Profile(
    "letta",
    keys=KeyRules({"providers": "api_key", "mcp_server": "token"}),
    locations=(Location("~/.letta", ("transcripts",)),),
    settings=(SettingsLocation("~/.letta", ("settings*.json", "agents", "skills")),),
)
