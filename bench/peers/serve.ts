// The loopback interface through which the harness drives every peer.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import type { Outputs, Step } from "./dag.ts";

export interface Job {
  id: string;
  steps: Step[];
}

export interface Peer {
  run(job: Job): Promise<Outputs>;
  /** Waits for a job that was started before this process was killed. */
  resume(job: Job): Promise<Outputs>;
  /** Durable bytes so far; the harness takes differences. */
  bytes(): Promise<number>;
}

export const [port, rigUrl, store, variant] = process.argv.slice(2);

export function serve(peer: Peer): void {
  createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    try {
      const action = request.url?.slice(1) as keyof Peer;
      response.end(JSON.stringify({ result: await peer[action]((await json(request)) as Job) }));
    } catch (error) {
      response.end(JSON.stringify({ error: String(error) }));
    }
  }).listen(Number(port), "127.0.0.1");
}
