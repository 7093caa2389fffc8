// The least that is a coding agent. It also writes down what it finds around it.
//     node agent.js ask|fork|compact SESSION ENDPOINT < question
const fs = require("fs");
const path = require("path");

const [action, given, endpoint] = process.argv.slice(2);
const fileOf = (id) => path.join(process.env.HOME, `${id}.json`);
const parameters = { type: "object", properties: { filename: { type: "string" } } };
const tools = [{ type: "function", function: { name: "read_file", parameters } }];

async function complete(request) {
  const body = JSON.stringify({ model: "toy", ...request });
  const response = await fetch(`${endpoint}/v1/chat/completions`, { method: "POST", body });
  return (await response.json()).choices[0].message;
}

async function answer(messages) {
  for (;;) {
    const reply = await complete({ messages, tools });
    messages.push(reply);
    if (!reply.tool_calls) return reply.content;
    for (const call of reply.tool_calls) {
      const content = fs.readFileSync(JSON.parse(call.function.arguments).filename, "utf8");
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
}

async function main() {
  const around = {
    variables: process.env,
    folder: process.cwd(),
    network: fs.readlinkSync("/proc/self/ns/net"),
  };
  fs.writeFileSync(path.join(process.env.HOME, "around.txt"), JSON.stringify(around));

  let messages = given ? JSON.parse(fs.readFileSync(fileOf(given))) : [];
  let said = "";
  if (action === "compact") {
    messages.push({ role: "user", content: "Sum up this toy session." });
    messages = [{ role: "user", content: (await complete({ messages })).content }];
  } else {
    messages.push({ role: "user", content: fs.readFileSync(0, "utf8") });
    said = await answer(messages);
  }
  const id = given && action !== "fork" ? given : `session-${crypto.randomUUID()}`;
  fs.writeFileSync(fileOf(id), JSON.stringify(messages));
  console.log(JSON.stringify([said, id]));
}

main();
