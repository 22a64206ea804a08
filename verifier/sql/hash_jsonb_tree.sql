-- jsonb orders keys by their length in bytes, so its text depends on the encoding. This hashes each
-- node with its path instead.
(WITH RECURSIVE node(path, value) AS (
    SELECT {seed}, {value}
    UNION ALL
    SELECT hash_array_extended(ARRAY[textsend(child.step)], node.path), child.value
    FROM node, LATERAL (
        SELECT 'key ' || member.key, member.value
        FROM jsonb_each(CASE jsonb_typeof(node.value) WHEN 'object' THEN node.value END) member
        UNION ALL
        SELECT 'item ' || item.ordinality, item.value
        FROM jsonb_array_elements(CASE jsonb_typeof(node.value) WHEN 'array' THEN node.value END)
             WITH ORDINALITY item
    ) child(step, value))
 SELECT bit_xor(hash_array_extended(ARRAY[textsend(
            CASE WHEN jsonb_typeof(node.value) IN ('object', 'array') THEN jsonb_typeof(node.value)
                 ELSE node.value::text END)], node.path))
 FROM node WHERE node.value IS NOT NULL)
