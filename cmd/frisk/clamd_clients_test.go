package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/frisk/frisk/internal/testenv"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

// recipe returns the block of the manual that starts with a file's name, for this home.
func (h serveHome) recipe(t *testing.T, file string) string {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "clamd.md"))
	faulty.Check(t, err)
	_, rest, found := strings.Cut(string(manual), "\n# "+file+"\n")
	if !found {
		t.Fatal("the manual has no recipe for", file)
	}
	block, _, _ := strings.Cut(rest, "```")
	return strings.ReplaceAll(block, "/run/frisk/clamd.sock", h.path("clamd.sock"))
}

// unpacked returns a path among the files of the packages that make deps unpacks.
func unpacked(path string) string { return filepath.Join(testenv.ToolDir(), "..", "root", path) }

// startClient runs one of clamd's clients as a server, until it listens at address.
func (h serveHome) startClient(t *testing.T, address string, env []string, program string, args ...string) {
	var log faulty.Log
	cmd := exec.Command(testenv.Tool(t, program), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = string(h), env, &log, &log, &syscall.SysProcAttr{Setpgid: true}
	faulty.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it has workers
		if _ = cmd.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
	serveAwait(t, program+" to listen", func() bool {
		conn, err := serveDial(address)
		return err == nil && conn.Close() == nil
	})
}

func freeAddress(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	faulty.Check(t, err)
	defer l.Close()
	return l.Addr().String()
}

func mailWith(attachment string) string {
	return "From: a@example.com\r\nTo: b@example.com\r\nSubject: a file\r\nMIME-Version: 1.0\r\nContent-Type: application/octet-stream; name=a.bin\r\n" +
		"Content-Disposition: attachment; filename=a.bin\r\nContent-Transfer-Encoding: base64\r\n\r\n" + base64.StdEncoding.EncodeToString([]byte(attachment)) + "\r\n"
}

func TestClamdClients(t *testing.T) {
	h := newServeHome(t)
	h.serve(t, "--config", h.write(t, "frisk.toml", h.recipe(t, "/etc/frisk/config.toml")), "--clamd", "unix:"+h.path("clamd.sock"), "--rules", "clamav=db")
	zipped := func(args ...string) string {
		out, err := exec.Command(testenv.Tool(t, "zip"), append([]string{"-qj", "-"}, args...)...).Output()
		faulty.Check(t, err)
		return string(out)
	}
	notes := h.write(t, "notes.txt", strings.Repeat(serveClean, 100))
	files := map[string]string{"clean": serveClean, "marked": serveMarked, "locked": zipped("-P", "word", notes), "cut": zipped("-0", notes)[:500]}
	files["macro"] = zipOf(t, "[Content_Types].xml", "<Types/>",
		"xl/_rels/workbook.xml.rels", `<Relationships><Relationship Type="http://schemas.microsoft.com/office/2006/relationships/xlMacrosheet" Target="m.xml"/></Relationships>`)

	t.Run("rspamd", func(t *testing.T) {
		address, share := freeAddress(t), unpacked("usr/share/rspamd")
		config := h.write(t, "rspamd.conf", fmt.Sprintf(`options { tempdir = %[1]q; pidfile = "%[1]s/rspamd.pid"; hs_cache_dir = %[1]q; url_tld = %[2]q
  filters = ""; dns { nameserver = [%[3]q]; } }
logging { type = console; level = error; }
actions { reject = 15; }
worker "normal" { bind_socket = %[4]q; count = 1; }
modules { path = "%[5]s/plugins/antivirus.lua"; }
antivirus { %[6]s }
`, h, h.write(t, "tld.dat", "com\n"), freeAddress(t), address, share, h.recipe(t, "/etc/rspamd/local.d/antivirus.conf")))
		env := []string{"LD_LIBRARY_PATH=" + unpacked("usr/lib/rspamd"), "LUALIBDIR=" + share + "/lualib", "RULESDIR=" + share + "/rules", "DBDIR=" + string(h), "RUNDIR=" + string(h)}
		h.startClient(t, address, env, "rspamd", "--no-fork", "--insecure", "--config", config)
		for name, want := range map[string]string{
			"clean": `"symbols":{}`, "marked": `"FRISK_VIRUS":`, "locked": `"FRISK_VIRUS_ENCRYPTED":`, "cut": `"FRISK_UNSCANNED":`, "macro": `"FRISK_VIRUS_MACRO":`,
		} {
			reply, err := serveRequest(http.DefaultClient, "http://"+address, "POST /checkv2", strings.NewReader(mailWith(files[name])))
			serveWant(t, fmt.Sprint(name, err), reply, want)
		}
	})

	t.Run("clamav-milter", func(t *testing.T) {
		config := h.write(t, "milter.conf", fmt.Sprintf("MilterSocket %s\nForeground yes\nTemporaryDirectory %s\n%s", h.path("milter.sock"), h, h.recipe(t, "/etc/clamav/clamav-milter.conf")))
		h.startClient(t, "unix:"+h.path("milter.sock"), nil, "clamav-milter", "--config-file", config)
		for name, want := range map[string]string{"marked": "Test.Mark.UNOFFICIAL", "locked": "Heuristics.Encrypted.Zip", "clean": ""} {
			headers, body, _ := strings.Cut(mailWith(files[name]), "\r\n\r\n")
			script := fmt.Sprintf("c = mt.connect(%q)\nmt.mailfrom(c, '<a@example.com>')\nmt.rcptto(c, '<b@example.com>')\n", "unix:"+h.path("milter.sock"))
			for header := range strings.SplitSeq(headers, "\r\n") {
				key, value, _ := strings.Cut(header, ": ")
				script += fmt.Sprintf("mt.header(c, %q, %q)\n", key, value)
			}
			script += fmt.Sprintf("mt.bodystring(c, %q)\nmt.eom(c)\n", body)
			if want == "" {
				script += "assert(mt.getreply(c) == SMFIR_ACCEPT)"
			} else {
				script += fmt.Sprintf("assert(mt.eom_check(c, MT_SMTPREPLY, '550', '5.7.1', 'Refused by the scanner: %s'))", want)
			}
			if out, err := exec.Command(testenv.Tool(t, "miltertest"), "-s", h.write(t, "milter.lua", script)).CombinedOutput(); err != nil {
				t.Errorf("%s: %v: %s", name, err, out)
			}
		}
	})

	t.Run("c-icap", func(t *testing.T) {
		address := freeAddress(t)
		module, err := filepath.EvalSymlinks(testenv.Tool(t, "virus_scan.so"))
		faulty.Check(t, err)
		config := h.write(t, "icap.conf", fmt.Sprintf(`PidFile %[1]s/icap.pid
CommandsSocket %[1]s/icap.ctl
ServerLog %[1]s/icap.log
TmpDir %[1]s
Port %[2]s
StartServers 1
ModulesDir %[3]s
ServicesDir %[3]s
TemplateDir %[4]s
LoadMagicFile %[5]s
%[6]s`, h, address, filepath.Dir(module), unpacked("usr/share/c_icap/templates"), unpacked("etc/c-icap/c-icap.magic"), h.recipe(t, "/etc/c-icap/virus_scan.conf")))
		h.startClient(t, address, nil, "c-icap", "-N", "-D", "-f", config)
		host, port, _ := net.SplitHostPort(address)
		for name, want := range map[string]string{"clean": "204", "marked": "Threat=Test.Mark.UNOFFICIAL", "locked": "Threat=Heuristics.Encrypted.Zip"} {
			out, _ := exec.Command(unpacked("usr/bin/c-icap-client"), "-v", "-i", host, "-p", port, "-s", "avscan", "-f", h.write(t, name+".bin", files[name])).CombinedOutput()
			serveWant(t, name, string(bytes.ToValidUTF8(out, nil)), want)
		}
	})
}
