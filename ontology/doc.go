// Package ontology is Tidemark's vocabulary: definitions, ids, statuses, the
// envelope, provenance records and the scheduling rules. It does no I/O and
// imports no other Tidemark package, so every layer and every client can use it.
package ontology
