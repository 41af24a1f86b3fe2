-- The tables that are read of OpenCode and Kilo, with their indexes, and those that must never be.
PRAGMA journal_mode = WAL;
CREATE TABLE session (
    id text PRIMARY KEY, project_id text NOT NULL DEFAULT 'shop', workspace_id text, parent_id text,
    directory text NOT NULL DEFAULT '/home/dev/shop', title text NOT NULL, cost real NOT NULL DEFAULT 0,
    time_created integer NOT NULL, time_updated integer NOT NULL
);
CREATE TABLE message (
    id text PRIMARY KEY, session_id text NOT NULL REFERENCES session ON DELETE CASCADE,
    time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL
);
CREATE TABLE part (
    id text PRIMARY KEY, message_id text NOT NULL REFERENCES message ON DELETE CASCADE, session_id text NOT NULL,
    time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL
);
CREATE TABLE workspace (id text PRIMARY KEY, branch text);
CREATE TABLE session_message (id text PRIMARY KEY, session_id text NOT NULL, type text NOT NULL, data text NOT NULL);
CREATE TABLE account (id text PRIMARY KEY, access_token text NOT NULL);
CREATE TABLE credential (id text PRIMARY KEY, value text NOT NULL);
CREATE INDEX message_by_session ON message (session_id, time_created, id);
CREATE INDEX part_by_message ON part (message_id, id);
CREATE INDEX session_by_project ON session (project_id);
CREATE INDEX session_by_parent ON session (parent_id);
INSERT INTO account VALUES ('a', 'never to be read');
INSERT INTO credential VALUES ('c', 'never to be read');
