//go:build ruleguard

package collector

// The linter loads scripts/lint/rules.go with this module's requirements, so they must include its import.
import _ "github.com/quasilyte/go-ruleguard/dsl"
