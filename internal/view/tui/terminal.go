// Package tui is the interactive report and top. Both are a stack of pages, each a list of rows under a heading.
package tui

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	tea "charm.land/bubbletea/v2"

	"hotbee/internal/base/signals"
	"hotbee/internal/view/term"
)

// Possible reports whether there is a terminal to read keys from and to draw on.
func Possible(in io.Reader, out io.Writer) bool {
	keys, isFile := in.(*os.File)
	return isFile && term.IsTerminal(keys) && term.IsTerminal(out) && os.Getenv("TERM") != "dumb"
}

// run shows a model until the user quits, a signal comes or ctx is done, and then restores the terminal.
func run(ctx context.Context, in io.Reader, out io.Writer, model tea.Model) error {
	ctx, stop := signals.TerminalContext(ctx)
	defer stop()
	if file, ok := term.FileOf(out); ok {
		out = console{file}
	}
	program := tea.NewProgram(model, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, func() { program.Send(tea.Quit()) })()
	_, err := program.Run()
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		return nil // after a hang-up, writing fails
	}
	return err
}

// console is a terminal on which the cursor moves down by Index, and not by a line feed. QEMU's serial
// console, for one, turns a line feed into a new line whatever the guest asks, which would garble the screen.
type console struct{ file *os.File }

func (c console) Write(data []byte) (int, error) {
	if _, err := c.file.Write(bytes.ReplaceAll(data, []byte("\n"), []byte("\x1bD"))); err != nil {
		return 0, err
	}
	return len(data), nil
}

// With these three, Bubble Tea takes it for a terminal.

func (c console) Read(data []byte) (int, error) { return c.file.Read(data) }
func (c console) Close() error                  { return c.file.Close() }
func (c console) Fd() uintptr                   { return c.file.Fd() }
