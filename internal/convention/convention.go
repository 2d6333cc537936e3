// Package convention holds the little that the host and the built-in plugins
// agree on beyond the protocol, so that neither imports the other.
package convention

import (
	"fmt"

	"github.com/frisk/frisk/protocol"
)

// Argument, followed by an id, makes a program that links the built-ins serve
// that one.
const Argument = "__plugin"

// StdoutVariable names the descriptor on which a built-in's stdout waits, where the
// init functions of a program that embeds frisk cannot print into the frames.
const StdoutVariable = "FRISK_STDOUT_FD"

// Linked says whether this program has the built-ins. Package builtin sets it.
var Linked bool

// SourceFile marks a folder that frisk update downloaded. Its modification time
// is when the server last sent that data, or said that it was still the latest.
const SourceFile = ".frisk-source.json"

// Unavailable is init's error for an engine whose library or data is absent.
// The host turns such a built-in off, unless the user asked for it. The message
// should name what to install.
func Unavailable(format string, args ...any) error {
	return &protocol.Error{
		Code: protocol.CodeInternalError, Message: fmt.Sprintf(format, args...),
		Data: map[string]any{"unavailable": true},
	}
}

// IsUnavailable reports whether an error reply came from Unavailable.
func IsUnavailable(e *protocol.Error) bool {
	data, _ := e.Data.(map[string]any)
	return data["unavailable"] == true
}

// Passwords is the archive plugin's setting that --password adds to.
const Passwords = "passwords"

// Certificates is the clamav plugin's setting for the folder that vouches for databases.
const Certificates = "certs"

// Libraries changes whenever the system's shared libraries do.
const Libraries = "/etc/ld.so.cache"
