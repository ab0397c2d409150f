"""Saves an order and emits its event in one transaction: both happen, or neither."""

import json
import os

import psycopg


def place_order(connection: psycopg.Connection, total: int) -> str:
    with connection.transaction():
        [(order_id,)] = connection.execute("INSERT INTO example_orders (total) VALUES (%s) RETURNING id", [total])
        [(event_id,)] = connection.execute(
            "SELECT ferry.emit(%s, %s, %s::text, id => %s)",
            ["acme", "order.created", json.dumps({"id": order_id, "total": total}), f"order-{order_id}-created"],
        )
    return str(event_id)


if __name__ == "__main__":
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS example_orders (id serial PRIMARY KEY, total integer)")
        print("emitted", place_order(connection, 120))
