// Package text renders results for people, in a terminal or a pipe.
package text
