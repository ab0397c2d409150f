// Verifies webhooks with the official Standard Webhooks package.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.WEBHOOK_SECRET ?? "");
const maxBodyBytes = 8 << 20;

createServer(async (request, response) => {
  if (!(Number(request.headers["content-length"]) <= maxBodyBytes)) {
    response.writeHead(413).end();
    return;
  }
  try {
    // The raw bytes: a body that has been parsed and written out again no longer matches.
    const event = webhook.verify(await buffer(request), /** @type {Record<string, string>} */ (request.headers));
    console.log("verified", request.headers["webhook-id"], event);
    response.writeHead(204).end();
  } catch (error) {
    response.writeHead(401).end(String(error));
  }
}).listen(9000, "127.0.0.1");
