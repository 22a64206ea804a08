CREATE TABLE customers (customer_id bigint PRIMARY KEY, name text NOT NULL);

CREATE TABLE event_types (
    customer_id bigint NOT NULL REFERENCES customers,
    name        text NOT NULL,
    PRIMARY KEY (customer_id, name)
);

CREATE TABLE events (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id bigint NOT NULL,
    user_id     bigint NOT NULL,
    type        text NOT NULL,
    happened_at timestamp NOT NULL,
    FOREIGN KEY (customer_id, type) REFERENCES event_types
);
CREATE INDEX ON events (customer_id, user_id);
