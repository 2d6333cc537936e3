package wire

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frisk/frisk/protocol"
)

// Message is a JSON-RPC request, notification or reply. Its raw fields are
// copies, and outlive the frame.
type Message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      jsontext.Value  `json:"id"`
	Method  string          `json:"method"`
	Params  jsontext.Value  `json:"params"`
	Result  jsontext.Value  `json:"result"`
	Error   *protocol.Error `json:"error"`
}

// Decode parses a frame's body strictly: exact key case, no repeated keys and
// valid UTF-8. It returns a *Violation for anything else.
func Decode(body []byte) (*Message, error) {
	var m Message
	err := json.Unmarshal(body, &m)
	switch {
	case err == nil:
		return &m, nil
	case errors.Is(err, io.ErrUnexpectedEOF) && bytes.ContainsFunc(body, func(r rune) bool { return r >= utf8.RuneSelf }):
		return nil, violation("frame ends inside its JSON and holds non-ASCII text; the header must count bytes, not characters")
	}
	return nil, violation("frame is not a JSON-RPC message: %v: %s", err, excerpt(body))
}

// DecodeReply is Decode for a frame that must answer a call.
func DecodeReply(body []byte) (*Message, error) {
	m, err := Decode(body)
	switch {
	case err != nil:
		return nil, err
	case m.JSONRPC != "2.0":
		return nil, violation(`reply lacks "jsonrpc": "2.0": %s`, excerpt(body))
	case m.Error != nil && len(m.Result) > 0 && m.Result.Kind() != 'n':
		return nil, violation(`reply has both "result" and "error"; send exactly one: %s`, excerpt(body))
	case m.Error == nil && len(m.Result) == 0:
		return nil, violation(`reply has neither "result" nor "error"; send exactly one: %s`, excerpt(body))
	}
	return m, nil
}

// encodeOptions replace bytes that are not UTF-8, which file names and engine
// messages hold, so that one of them cannot cost a whole message. Sorted keys make
// two reports on the same file equal.
var encodeOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// encode appends one frame: the given head of an object, then its last value.
func encode(frame *bytes.Buffer, id []byte, method, key string, value any) error {
	frame.WriteString("\x00\x00\x00\x00\x00\x00\x00\x00" + `{"jsonrpc":"2.0"`)
	if id != nil {
		frame.WriteString(`,"id":`)
		frame.Write(id)
	}
	if method != "" {
		frame.WriteString(`,"method":`)
		quoted, _ := jsontext.AppendQuote(frame.AvailableBuffer(), method) // bad UTF-8 is replaced
		frame.Write(quoted)
	}
	frame.WriteString(key)
	if err := json.MarshalWrite(frame, value, encodeOptions); err != nil {
		return err
	}
	return frame.WriteByte('}')
}
