// Package pager shows long text in the user's pager, and short text directly.
package pager

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"

	"golang.org/x/term"

	"hotbee/internal/base/sudo"
)

// ErrQuit is the answer to text that comes after the user has left the pager.
var ErrQuit = errors.New("the pager was closed")

// Pager stands in for a terminal. It holds text back until there is more than a screen of it, or until Close.
type Pager struct {
	terminal *os.File
	command  *exec.Cmd
	height   int
	// IgnoresQuit discards text in place of returning ErrQuit, for a command whose exit status is a verdict.
	IgnoresQuit bool

	mutex sync.Mutex
	held  bytes.Buffer
	lines int
	// out is nil while text is held back.
	out        io.Writer
	pipe       io.Closer
	interrupts chan os.Signal
	// messages wait for the end, so that they come after the text and outlast the pager.
	messages     bytes.Buffer
	messagesFile *os.File
}

// New returns nil unless someone sits at a terminal, and wants a pager.
func New(in, out *os.File) *Pager {
	_, height, err := term.GetSize(int(out.Fd()))
	if err != nil || height == 0 || !term.IsTerminal(int(in.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	command := choose()
	if command == nil {
		return nil
	}
	return &Pager{terminal: out, command: command, height: height}
}

func choose() *exec.Cmd {
	line, isChosen := os.LookupEnv("HOTBEE_PAGER")
	if !isChosen {
		line, isChosen = os.LookupEnv("PAGER")
	}
	if isChosen && (line == "" || line == "cat") {
		return nil
	}
	// Leave to run hotbee as root is no leave to run anything else.
	_, _, isSudo := sudo.User()
	command := exec.Command("less")
	if isChosen && !isSudo && runtime.GOOS != "windows" {
		command = exec.Command("sh", "-c", line)
	}
	if command.Err != nil {
		return nil
	}
	// The last of two settings wins, so the user's own LESS does.
	command.Env = append([]string{"LESS=FRSX"}, os.Environ()...)
	if isSudo {
		command.Env = append(command.Env, "LESSSECURE=1")
	}
	return command
}

// Terminal is where the text ends up.
func (p *Pager) Terminal() *os.File { return p.terminal }

func (p *Pager) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.out != nil {
		return len(text), p.send(text)
	}
	p.held.Write(text)
	p.lines += bytes.Count(text, []byte("\n"))
	if p.lines < p.height {
		return len(text), nil
	}
	p.start()
	return len(text), p.send(p.held.Bytes())
}

// start falls back on the terminal.
func (p *Pager) start() {
	p.out = p.terminal
	p.command.Stdout, p.command.Stderr = p.terminal, p.terminal
	pipe, err := p.command.StdinPipe()
	if err != nil || p.command.Start() != nil {
		return
	}
	p.out, p.pipe = pipe, pipe
	// Ctrl-C is the pager's. To end now would leave it to fight the shell for the terminal.
	p.interrupts = make(chan os.Signal, 1)
	signal.Notify(p.interrupts, os.Interrupt)
}

func (p *Pager) send(text []byte) error {
	_, err := p.out.Write(text)
	switch {
	case err == nil || p.pipe == nil:
		return err
	case p.IgnoresQuit:
		return nil
	}
	return ErrQuit
}

// Close waits until the user has left the pager.
func (p *Pager) Close() (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.out == nil {
		_, err = p.terminal.Write(p.held.Bytes())
	}
	if p.pipe != nil {
		_ = p.pipe.Close() // the pager may have closed its end
		err = p.wait()
		signal.Stop(p.interrupts)
	}
	if p.messagesFile != nil {
		_, _ = p.messagesFile.Write(p.messages.Bytes()) // nobody is left to tell
	}
	return err
}

// wait reports only a pager that the shell could not run, since then nobody saw the text.
func (p *Pager) wait() error {
	const cannotRun, notFound = 126, 127
	_ = p.command.Wait()
	if status := p.command.ProcessState.ExitCode(); status == cannotRun || status == notFound {
		return errors.New("the pager could not be run; set PAGER to another, or to cat")
	}
	return nil
}

// Messages stands in for a terminal that gets messages beside the text.
type Messages struct{ pager *Pager }

// Messages holds back what is written to a terminal once the text has begun.
func (p *Pager) Messages(terminal *os.File) Messages {
	p.messagesFile = terminal
	return Messages{p}
}

// Terminal is where the messages end up.
func (m Messages) Terminal() *os.File { return m.pager.messagesFile }

func (m Messages) Write(text []byte) (int, error) {
	p := m.pager
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.held.Len() == 0 {
		return p.messagesFile.Write(text)
	}
	return p.messages.Write(text)
}
