// Package html writes a profile, or a comparison, as one page that needs no network.
//
// The page's script is fixed, and all that comes from a recording travels beside it as base64.
// So no name or source line is ever parsed as markup, and the page's policy can forbid any other script.
package html

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
)

//go:embed page
var assets embed.FS

func asset(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, err := assets.ReadFile("page/" + name)
		if err != nil {
			panic(err) // a mistake in the source, which any test of the page shows
		}
		all.Write(content)
	}
	return all.String()
}

// writePage packs a document as gzip of: its JSON's length, that JSON, and columns of numbers.
func writePage[Document reportDocument | diffDocument](
	w io.Writer, document *Document, columns [][]byte, scripts ...string,
) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	script := `"use strict";` + "\n" + asset("base.js", "flame.js") + asset(scripts...)
	hash := sha256.Sum256([]byte(script))
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, startFormat, base64.StdEncoding.EncodeToString(hash[:]), asset("page.css"))
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	z, err := gzip.NewWriterLevel(encoder, gzip.BestSpeed)
	if err != nil {
		return err
	}
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))
	for _, part := range append([][]byte{length, text}, columns...) {
		_, writeErr := z.Write(part)
		err = cmp.Or(err, writeErr)
	}
	if err := cmp.Or(err, z.Close(), encoder.Close()); err != nil {
		return err
	}
	fmt.Fprintf(out, endFormat, script)
	return out.Flush()
}

const policyFormat = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'`

const startFormat = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="` + policyFormat + `">
<link rel="icon" href="data:,">
<title>hotbee</title>
<style>%s</style>
<body>
<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>
<script id="data" type="application/octet-stream">`

const endFormat = `</script>
<script>%s</script>
`
