// Saves an order and emits its event in one transaction: both happen, or neither.
import pg from "pg";

const client = new pg.Client({ connectionString: process.env.DATABASE_URL });
await client.connect();
try {
  await client.query("CREATE TABLE IF NOT EXISTS example_orders (id serial PRIMARY KEY, total integer)");
  await client.query("BEGIN");
  const { rows: [order] } = await client.query("INSERT INTO example_orders (total) VALUES ($1) RETURNING *", [120]);
  const { rows: [event] } = await client.query("SELECT ferry.emit($1, $2, $3::text, id => $4) AS id", [
    "acme", "order.created", JSON.stringify(order), `order-${order.id}-created`,
  ]);
  await client.query("COMMIT");
  console.log("emitted", event.id);
} finally {
  await client.end(); // rolls back whatever is still open
}
