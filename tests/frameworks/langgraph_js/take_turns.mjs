// Takes turns on one of LangGraph.js's savers: `node take_turns.mjs FILE_OR_URL TURN…`.
// A turn is THREAD:STEP, and a thread whose name has "delta" in it uses a DeltaChannel.
// It prints the request that the model got in each turn, or null where the turn was interrupted.
import { Annotation, Command, DeltaChannel, interrupt, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

const [place, ...turns] = process.argv.slice(2);
const isPostgres = place.startsWith("postgres");
const checkpointer = (isPostgres ? PostgresSaver : SqliteSaver).fromConnString(place);
await checkpointer.setup();

const review = new StateGraph(Annotation.Root({ draft: Annotation() }))
  .addNode("write", ({ draft }) => ({ draft: [...draft, "written"] }))
  .addNode("confirm", ({ draft }) => ({ draft: [...draft, interrupt("inner")] }))
  .addEdge(START, "write")
  .addEdge("write", "confirm")
  .compile();

let request;
function desk(isDelta) {
  const extend = (items, batches) => [...(items ?? []), ...batches.flat()];
  const messages = isDelta
    ? () => new DeltaChannel(extend, { snapshotFrequency: 5 })
    : Annotation({ reducer: (items, more) => [...items, ...more], default: () => [] });
  return new StateGraph(Annotation.Root({ messages, customer: Annotation(), step: Annotation() }))
    .addNode("nested", async () => ({ messages: (await review.invoke({ draft: ["begun"] })).draft }))
    .addNode("answer", ({ customer, messages }) => {
      request = [customer, messages];
      return { messages: [`answer ${messages.length}`] };
    })
    .addConditionalEdges(START, ({ step }) => (step === "nested" ? step : "answer"))
    .addEdge("nested", "answer")
    .compile({ checkpointer });
}

const requests = [];
for (const turn of turns) {
  const [thread, step] = turn.split(":");
  const customer = step === "begin" ? { customer: { name: "Acme" } } : {};
  const question = { messages: [`please ${step}`], step, ...customer };
  const input = step === "resume" ? new Command({ resume: "yes" }) : question;
  request = null;
  const config = { configurable: { thread_id: thread } };
  await desk(thread.includes("delta")).invoke(input, config);
  requests.push(request);
}
console.log(JSON.stringify(requests));
await (isPostgres ? checkpointer.end() : checkpointer.db.close());
