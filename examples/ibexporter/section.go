package main

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/umad"
)

// A section is some whole metrics in Prometheus's text format. It is compressed as
// it is written, to about a fifteenth, and then shared by all scrapes until its
// values change. A client library would build and sort an object for each of a
// million samples in every scrape.
type section struct {
	// deflated holds DEFLATE blocks that end on a byte, and of which none is final,
	// so that those of another section can follow.
	deflated []byte
	// size and crc are those of the text.
	size int
	crc  uint32
}

// render returns the section that write writes.
func render(write func(*writer)) section {
	var deflated bytes.Buffer
	w := new(writer)
	w.deflate, _ = flate.NewWriter(&deflated, flate.BestSpeed) // only a bad level fails
	write(w)
	w.compress()
	_ = w.deflate.Flush() // a Buffer takes all
	return section{deflated: bytes.Clone(deflated.Bytes()), size: w.size, crc: w.crc}
}

// A writer writes one metric after another. The format wants all the samples of a
// metric together, so each metric is started once.
type writer struct {
	name   string // of the current metric
	header string // its HELP and TYPE, until its first sample is written

	text    []byte // not yet compressed
	deflate *flate.Writer
	size    int
	crc     uint32
}

func (w *writer) gauge(name, help string)   { w.start("gauge", name, help) }
func (w *writer) counter(name, help string) { w.start("counter", name, help) }

// start begins a metric. One that gets no sample leaves no trace.
func (w *writer) start(kind, name, help string) {
	w.name = "infiniband_" + name
	w.header = "# HELP " + w.name + " " + help + "\n# TYPE " + w.name + " " + kind + "\n"
}

// single writes a gauge that has no labels.
func (w *writer) single(name, help string, value float64) {
	w.gauge(name, help)
	w.sample(value)
}

// sample adds a series to the current metric.
func (w *writer) sample(value float64, all ...labels) { w.suffixed("", value, all...) }

// suffixed is sample for a part of a histogram, such as "_sum".
func (w *writer) suffixed(suffix string, value float64, all ...labels) {
	b := append(w.text, w.header...)
	w.header = ""
	b = append(append(b, w.name...), suffix...)
	separator := byte('{')
	for _, l := range all {
		b = append(append(b, separator), l...)
		separator = ','
	}
	if len(all) > 0 {
		b = append(b, '}')
	}
	b = append(b, ' ')
	if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
		b = strconv.AppendInt(b, int64(value), 10)
	} else {
		b = strconv.AppendFloat(b, value, 'g', -1, 64)
	}
	w.text = append(b, '\n')
	if len(w.text) >= 64<<10 {
		w.compress()
	}
}

func (w *writer) compress() {
	w.size += len(w.text)
	w.crc = crc32.Update(w.crc, crc32.IEEETable, w.text)
	_, _ = w.deflate.Write(w.text) // a Buffer takes all
	w.text = w.text[:0]
}

// labels is one or more labels in the text format, as in guid="0x1",port="2".
type labels string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// label returns a label whose value may be any text. Prometheus would refuse a whole
// scrape for a byte that is not UTF-8.
func label(name, value string) labels {
	return labels(name + `="` + escaper.Replace(strings.ToValidUTF8(value, "\ufffd")) + `"`)
}

func numberLabel(name string, n uint8) labels {
	return labels(name + `="` + strconv.Itoa(int(n)) + `"`)
}

// guidLabel gives the text of [umad.GUID.String] without the cost of fmt.
func guidLabel(name string, guid umad.GUID) labels {
	var raw [8]byte
	var digits [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(guid))
	hex.Encode(digits[:], raw[:])
	return labels(name + `="0x` + string(digits[:]) + `"`)
}

func nodeLabel(n *discover.Node) labels { return guidLabel("guid", n.GUID) }

// portLabels names a port by its node's GUID and its number, which outlast LIDs and
// descriptions.
func portLabels(id discover.PortID) labels {
	return guidLabel("guid", id.Node) + "," + numberLabel("port", id.Number)
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
