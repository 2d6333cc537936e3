package report

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/frisk/frisk/internal/testenv"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

// browser is a headless Chromium, driven through WebDriver.
type browser struct {
	t       testing.TB
	address string
}

type object = map[string]any

func newBrowser(t testing.TB) *browser {
	var log faulty.Log
	driver := exec.Command(testenv.Tool(t, "chromedriver"), "--port=0")
	driver.Stdout, driver.Env = &log, append(os.Environ(), "HOME="+t.TempDir())
	faulty.Check(t, driver.Start())
	t.Cleanup(func() {
		_ = driver.Process.Kill()
		_ = driver.Wait()
	})
	started := regexp.MustCompile(`successfully on port (\d+)`)
	faulty.Await(t, "chromedriver to start", func() bool { return started.MatchString(log.String()) })
	b := &browser{t, "http://127.0.0.1:" + started.FindStringSubmatch(log.String())[1] + "/session"}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	session := b.send("POST", "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": testenv.Tool(t, "chromium"), "args": args}, "goog:loggingPrefs": object{"browser": "ALL"},
	}}})
	b.address += "/" + session.(object)["sessionId"].(string)
	t.Cleanup(func() { b.send("DELETE", "", object{}) })
	return b
}

func (b *browser) send(method, path string, body object) any {
	b.t.Helper()
	text, err := json.Marshal(body)
	faulty.Check(b.t, err)
	request, err := http.NewRequest(method, b.address+path, bytes.NewReader(text))
	faulty.Check(b.t, err)
	response, err := http.DefaultClient.Do(request)
	faulty.Check(b.t, err)
	defer response.Body.Close()
	var reply struct{ Value any }
	faulty.Check(b.t, json.NewDecoder(response.Body).Decode(&reply))
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %v", path, reply.Value)
	}
	return reply.Value
}

func (b *browser) eval(expression string) any {
	b.t.Helper()
	return b.send("POST", "/execute/sync", object{"script": "return " + expression, "args": []any{}})
}

func (b *browser) await(expression string) {
	b.t.Helper()
	faulty.Await(b.t, expression, func() bool { return b.eval(expression) == true })
}

func (b *browser) devTools(command string, params object) {
	b.t.Helper()
	b.send("POST", "/goog/cdp/execute", object{"cmd": command, "params": params})
}

// WebDriver's codes for two keys.
const tab, enter = "\ue004", "\ue007"

func (b *browser) press(keys string) {
	b.t.Helper()
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.send("POST", "/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}
