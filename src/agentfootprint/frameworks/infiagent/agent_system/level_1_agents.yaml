tools:
  assistant: &assistant
    name: assistant
    description: Answers questions about the files in a workspace.
    level: 1
    type: llm_call_agent
    available_tools: [dir_list, file_read, final_output]
    prompts:
      agent_responsibility: You answer questions about the files in a workspace.
      agent_workflow: >-
        Check with your tools first; file_read takes an array of paths relative to the task's folder.
        End each turn by calling final_output with the answer as its output.
    parameters:
      type: object
      properties:
        task_input: {type: string, description: The question.}
      required: [task_input]
  writer:
    <<: *assistant
    name: writer
    available_tools: [dir_list, file_read, file_write, final_output]
