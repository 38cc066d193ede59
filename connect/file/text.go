package file

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	readBufferBytes = 32 << 10
	gzipSignature   = "\x1f\x8b"
)

// newTextScanner reads raw as UTF-8 text, whether it is gzipped or has a byte-order mark. The scanner's error is
// [io.ErrUnexpectedEOF] if gzipped data is cut short.
func newTextScanner(raw io.Reader, options *readOptions) *scanner {
	text := &scanner{limit: options.recordBytes}
	buffered := bufio.NewReaderSize(raw, readBufferBytes)
	signature, err := buffered.Peek(len(gzipSignature))
	if err != nil && !isEnd(err) {
		text.err = err
		return text
	}
	var plain io.Reader = buffered
	if string(signature) == gzipSignature {
		text.isGzip = true
		plain, text.err = gzip.NewReader(buffered)
	}
	var unmarked transform.Transformer = transform.Nop
	if options.encoding != nil {
		unmarked = options.encoding.NewDecoder()
	}
	text.in = transform.NewReader(plain, unicode.BOMOverride(unmarked))
	return text
}

// otherFormats are the files that are given for text by mistake.
var otherFormats = []struct{ signature, kind, fix string }{
	{"PK\x03\x04", "a workbook (.xlsx, .ods) or a zip archive", "save the sheet as CSV, or unpack the archive"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", "save the sheet as CSV"},
	{"PAR1\x15", "a Parquet file", "export it as CSV or JSON Lines"},
	{"%PDF-", "a PDF", "export the data as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it, or use gzip"},
	{"\xfd7zXZ", "compressed with xz", "unpack it, or use gzip"},
	{"BZh91AY&SY", "compressed with bzip2", "unpack it, or use gzip"},
}

// checkIsText judges a file by how it starts.
func checkIsText(start []byte) error {
	for _, other := range otherFormats {
		if bytes.HasPrefix(start, []byte(other.signature)) {
			return fmt.Errorf("it is %s, not text: %s", other.kind, other.fix)
		}
	}
	// Truncating a log leaves a run of zeros at its start, if the writer keeps its place. Other text has none in its first line.
	start = bytes.TrimLeft(start[:min(len(start), headBytes)], "\x00")
	end := indexLineBreak(start)
	if end >= 0 {
		start = start[:end]
	}
	if bytes.IndexByte(start, 0) >= 0 {
		return errors.New("it is binary, UTF-32, or UTF-16 with no byte-order mark: save it as UTF-8 text, or name its encoding with file.Charset")
	}
	return nil
}

// explainReadError gives the errors of damaged gzip a cause that a person can act on.
func explainReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its gzipped data is cut short: copy it again, or wait until it is written")
	}
	return err
}
