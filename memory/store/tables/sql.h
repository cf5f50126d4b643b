#pragma once

// Pieces of SQL that many statements share. They are macros so that a statement stays one literal.
#define OF_USER " WHERE tenant = $1 AND user_id = $2"
#define IN_SESSION OF_USER " AND session_id = $3"
