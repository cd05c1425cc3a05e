package schema

import _ "embed"

// Dispatch describes a dispatch document's fields, types and enums.
//
//go:embed dispatch.schema.json
var Dispatch []byte

// DispatchAction describes the order to spawn one agent of a dispatch.
//
//go:embed dispatch-action.schema.json
var DispatchAction []byte

// DispatchReceipt describes how one agent of a dispatch ended.
//
//go:embed dispatch-receipt.schema.json
var DispatchReceipt []byte
