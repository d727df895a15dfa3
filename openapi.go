// Package kiln holds the REST contract, which go:embed can reach only from its
// own folder. To call Kiln from Go, import package api.
package kiln

import _ "embed"

// Contract is the text of openapi.yaml.
//
//go:embed openapi.yaml
var Contract string
