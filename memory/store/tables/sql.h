#pragma once

// Pieces of SQL that many statements share. They are macros so that a statement stays one literal.

// A backlog is counted only so far, so that a gauge costs little however large it is.
#define COUNT_SOME(rows) "SELECT COUNT(*) FROM (" rows " LIMIT 20000) AS counted"

// Whether a column holds a parameter, which is in lower case or empty. The two databases name their searches apart.
#define HOLDS(column, parameter) \
  "(" parameter " = '' OR replace(lower(" column "), " parameter ", '') <> lower(" column "))"
#define OF_COLLECTION " WHERE tenant = $1 AND collection = $2"
#define OF_USER " WHERE tenant = $1 AND user_id = $2"
#define IN_SESSION OF_USER " AND session_id = $3"

// For PostgreSQL. Advisory locks belong to the database, which stores in several schemas may share.
#define LOCK_NAMED "(hashtextextended('contextd ' || current_schema() || ' ' || $1, 0))"
