package clamav

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/frisk/frisk/internal/convention"
)

// The numbers in this file are those of clamav.h in ClamAV 1.x.
const (
	statusClean   = 0
	statusVirus   = 1
	statusTimeout = 21
	statusBreak   = 22

	levelWarning = 64
	levelError   = 128

	loadStandard = 0x2 | 0x8 | 0x2000 // phishing, phishing URLs, signed bytecode

	generalAllMatches = 0x1
	generalHeuristics = 0x4
	parseArchives     = 0x1
	alertExceedsMax   = 0x4
	alertEncrypted    = 0x40 | 0x80 // archives, documents
)

// A field is a member of enum cl_engine_field.
type field int32

const (
	fieldScanSize        field = 0
	fieldFileSize        field = 1
	fieldDatabaseVersion field = 8
	fieldDatabaseTime    field = 9
	fieldTempDir         field = 13
	fieldEmbeddedPE      field = 18
	fieldHTMLNormalize   field = 19
	fieldHTMLNoTags      field = 20
	fieldScriptNormalize field = 21
	fieldDisableCache    field = 25
	fieldScanTime        field = 31
	fieldPCREMatches     field = 32
	fieldPCREDepth       field = 33
	fieldPCREFileSize    field = 34
	// From 1.5.
	fieldCertificates field = 37
	fieldScanFolders  field = 38
)

type scanOptions struct{ general, parse, heuristic, _, _ uint32 }

type library struct {
	file     string
	readsRAR bool
	is15     bool
	// certificates is the folder that vouches for databases, from 1.5.
	certificates string

	init     func(options uint32) int32
	version  func() string
	describe func(status int32) string

	newEngine  func() uintptr
	freeEngine func(engine uintptr) int32
	setNumber  func(engine uintptr, f field, value int64) int32
	setString  func(engine uintptr, f field, value string) int32
	number     func(engine uintptr, f field, status *int32) int64
	text       func(engine uintptr, f field, status *int32) string
	load       func(path string, engine uintptr, signatures *uint32, options uint32) int32
	compile    func(engine uintptr) int32

	onMessage                  func(callback uintptr)
	onAlert, onLayer, onMember func(engine, callback uintptr)

	scan func(fd int32, name *byte, alert **byte, scanned *uint64, engine uintptr, options *scanOptions, call uintptr) int32
	// These are scan for bytes in memory.
	openMemory  func(start *byte, size uintptr) uintptr
	scanMemory  func(opened uintptr, name *byte, alert **byte, scanned *uint64, engine uintptr, options *scanOptions, call uintptr) int32
	closeMemory func(opened uintptr)
}

func openLibrary(path string) (*library, error) {
	usual := "libclamav.so.12"
	if runtime.GOOS == "darwin" {
		usual = "libclamav.12.dylib"
	}
	handle, err := purego.Dlopen(cmp.Or(path, usual), purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, convention.Unavailable("%v; install libclamav12, or set library in [plugins.clamav.config]", err)
	}
	lib := new(library)
	for name, fn := range map[string]any{
		"cl_init": &lib.init, "cl_retver": &lib.version, "cl_strerror": &lib.describe,
		"cl_engine_new": &lib.newEngine, "cl_engine_free": &lib.freeEngine,
		"cl_engine_set_num": &lib.setNumber, "cl_engine_set_str": &lib.setString,
		"cl_engine_get_num": &lib.number, "cl_engine_get_str": &lib.text,
		"cl_load": &lib.load, "cl_engine_compile": &lib.compile,
		"cl_set_clcb_msg": &lib.onMessage, "cl_engine_set_clcb_virus_found": &lib.onAlert,
		"cl_engine_set_clcb_pre_cache": &lib.onLayer, "cl_engine_set_clcb_meta": &lib.onMember,
		"cl_scandesc_callback": &lib.scan, "cl_fmap_open_memory": &lib.openMemory, "cl_scanmap_callback": &lib.scanMemory, "cl_fmap_close": &lib.closeMemory,
	} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return nil, fmt.Errorf("%s is not libclamav: %w", cmp.Or(path, usual), err)
		}
		purego.RegisterFunc(fn, address)
	}
	// The field numbers changed in 1.1, and change again in 1.6.
	var minor int
	if _, err := fmt.Sscanf(lib.version(), "1.%d", &minor); err != nil || minor < 1 || minor > 5 {
		return nil, convention.Unavailable("libclamav %s is not supported; install libclamav12, of ClamAV 1.1 to 1.5", lib.version())
	}
	lib.is15 = minor == 5
	var locate func(address uintptr, info *[4]*byte) int32
	var info [4]*byte // a Dl_info, which starts with the file
	purego.RegisterLibFunc(&locate, purego.RTLD_DEFAULT, "dladdr")
	address, _ := purego.Dlsym(handle, "cl_retver")
	locate(address, &info)
	lib.file = unix.BytePtrToString(info[0])
	lib.onMessage(callbacks().message)
	if err := lib.check("starting libclamav", lib.init(0)); err != nil {
		return nil, err
	}
	if address, err := purego.Dlsym(handle, "have_rar"); err == nil {
		lib.readsRAR = **(**int32)(unsafe.Pointer(&address)) != 0
	}
	return lib, nil
}

func (lib *library) check(doing string, status int32) error {
	if status == statusClean {
		return nil
	}
	return fmt.Errorf("%s: %s", doing, lib.describe(status))
}
