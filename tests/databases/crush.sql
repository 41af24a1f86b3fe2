-- The tables that are read of Crush.
PRAGMA journal_mode = WAL;
CREATE TABLE goose_db_version (version_id integer);
CREATE TABLE sessions (
    id text PRIMARY KEY, parent_session_id text, title text NOT NULL, cost real NOT NULL DEFAULT 0,
    updated_at integer NOT NULL, created_at integer NOT NULL
);
CREATE TABLE messages (
    id text PRIMARY KEY, session_id text NOT NULL REFERENCES sessions ON DELETE CASCADE, role text NOT NULL,
    parts text NOT NULL, model text, created_at integer NOT NULL, updated_at integer NOT NULL, finished_at integer,
    provider text, is_summary_message integer NOT NULL DEFAULT 0
);
CREATE INDEX messages_by_session ON messages (session_id);
