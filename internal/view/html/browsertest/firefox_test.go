package browsertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// firefoxDriver speaks WebDriver BiDi.
type firefoxDriver struct {
	faultLog
	process *exec.Cmd
	profile string
	socket  *websocket.Conn
	lastID  int
	tab     string
}

// object is the parameters of a command.
type object map[string]any

// firefoxSettings turn background networking off. With no names resolved, what they miss goes nowhere.
const firefoxSettings = `user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.newtabpage.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

func startFirefox(path string) (driver, error) {
	profile, err := os.MkdirTemp("", "hotbee-firefox")
	if err != nil {
		return nil, err
	}
	d := &firefoxDriver{profile: profile}
	d.process = exec.Command(path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	d.process.Env = append(os.Environ(), "HOME="+profile)
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o600); err != nil {
		return d, err
	}
	if err := d.process.Start(); err != nil {
		return d, err
	}
	if err := d.connect(); err != nil {
		return d, err
	}
	return d, d.openTab()
}

// connect waits until Firefox says which port of the loopback it took.
func (d *firefoxDriver) connect() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var server struct {
		Port int `json:"ws_port"`
	}
	for server.Port == 0 {
		if ctx.Err() != nil {
			return errors.New("it opened no port")
		}
		time.Sleep(50 * time.Millisecond)
		written, _ := os.ReadFile(filepath.Join(d.profile, "WebDriverBiDiServer.json"))
		_ = json.Unmarshal(written, &server) // fails until the file is whole
	}
	socket, _, err := websocket.Dial(ctx, fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil)
	if err != nil {
		return err
	}
	socket.SetReadLimit(-1)
	d.socket = socket
	return nil
}

func (d *firefoxDriver) openTab() error {
	if _, err := d.call("session.new", object{"capabilities": object{}}); err != nil {
		return err
	}
	created, err := d.call("browsingContext.create", object{"type": "tab"})
	if err != nil {
		return err
	}
	d.tab = created.Context
	events := []string{"log.entryAdded", "network.beforeRequestSent"}
	_, err = d.call("session.subscribe", object{"events": events, "contexts": []string{d.tab}})
	return err
}

// message has the fields of all answers and events that the driver reads.
type message struct {
	ID             int
	Error, Message string
	Result         result
	Method         string
	Params         struct {
		Level, Text string
		Request     struct{ URL string }
	}
}

type result struct {
	Context          string
	Data             []byte
	Result           struct{ Value string }
	ExceptionDetails *struct{ Text string }
}

// call notes the events that arrive before the answer.
func (d *firefoxDriver) call(method string, params object) (result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	d.lastID++
	if err := wsjson.Write(ctx, d.socket, object{"id": d.lastID, "method": method, "params": params}); err != nil {
		return result{}, err
	}
	for {
		var got message
		if err := wsjson.Read(ctx, d.socket, &got); err != nil {
			return result{}, err
		}
		switch {
		case got.Error != "":
			return result{}, fmt.Errorf("%s: %s: %s", method, got.Error, got.Message)
		case got.ID == d.lastID:
			return got.Result, nil
		case got.Method == "network.beforeRequestSent":
			d.addRequest(got.Params.Request.URL)
		case got.Params.Level == "error":
			d.add("exception: " + got.Params.Text)
		}
	}
}

// inTab calls a command that has no result.
func (d *firefoxDriver) inTab(method string, params object) error {
	params["context"] = d.tab
	_, err := d.call(method, params)
	return err
}

func (d *firefoxDriver) open(url string) error {
	return d.inTab("browsingContext.navigate", object{"url": url, "wait": "complete"})
}

func (d *firefoxDriver) evaluate(expression string) (string, error) {
	params := object{"expression": expression, "target": object{"context": d.tab}, "awaitPromise": true}
	got, err := d.call("script.evaluate", params)
	if got.ExceptionDetails != nil {
		return "", errors.New(got.ExceptionDetails.Text)
	}
	return got.Result.Value, err
}

func (d *firefoxDriver) perform(device string, actions ...object) error {
	return d.inTab("input.performActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}})
}

func (d *firefoxDriver) drag(from, to point) error {
	return d.perform("pointer",
		object{"type": "pointerMove", "x": int(from.X), "y": int(from.Y)}, object{"type": "pointerDown", "button": 0},
		object{"type": "pointerMove", "x": int(to.X), "y": int(to.Y)}, object{"type": "pointerUp", "button": 0})
}

func (d *firefoxDriver) press(k key) error {
	return d.perform("key", object{"type": "keyDown", "value": string(k)}, object{"type": "keyUp", "value": string(k)})
}

func (d *firefoxDriver) resize(width, height int) error {
	return d.inTab("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}})
}

func (d *firefoxDriver) screenshot() ([]byte, error) {
	got, err := d.call("browsingContext.captureScreenshot", object{"context": d.tab})
	return got.Data, err
}

func (d *firefoxDriver) close() {
	if process := d.process.Process; process != nil {
		_ = process.Kill() // its children end with it
		_ = d.process.Wait()
	}
	_ = os.RemoveAll(d.profile)
}
