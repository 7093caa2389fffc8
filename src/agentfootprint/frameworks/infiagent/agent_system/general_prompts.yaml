system_prompt_xml: |
  <role>You are {agent_name}. {agent_responsibility}</role>
  <workflow>{agent_workflow}</workflow>
