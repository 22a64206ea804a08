-- Every version of the published rules; the highest applies. core/config/rules/rule_document.hpp
-- describes the document.
CREATE TABLE pgreshard.rules (
    version      bigint PRIMARY KEY,
    published_at timestamptz NOT NULL DEFAULT now(),
    document     jsonb NOT NULL
);
