//go:build ruleguard

// Package gorules holds the rules of style that golangci-lint has no linter for. gocritic's ruleguard runs them.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// An if statement starts with nothing, or with one := of one expression. Other work would hide there.
func ifInitialiser(m dsl.Matcher) {
	// No pattern stands for any else, so each is spelled out. A longer chain should be a switch.
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^\w+(, \w+)* :=`)).
		Report(`an if statement may only start with a :=; give this step a line of its own`)

	m.Match(`$_, $_ := $_, $_`).
		Where(m["$$"].Node.Parent().Is(`IfStmt`)).
		Report(`an if statement may only start with one expression; give these steps lines of their own`)
}

// A reader cannot pair three names with three values at a glance.
func longAssignment(m dsl.Matcher) {
	m.Match(`$*_ = $_, $_, $_, $*_`, `$*_ := $_, $_, $_, $*_`).
		Report(`an assignment takes at most two values; write one a line`)
}
