package main

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A page is the answer to one scrape.
type page []section

// text returns the page as it was written, and its size.
func (p page) text() (io.Reader, int) {
	size := 0
	for _, s := range p {
		size += s.size
	}
	blocks, _ := p.blocks()
	return flate.NewReader(blocks), size
}

// gzip returns the page in the format of RFC 1952, and its size. It compresses
// nothing anew, and yet makes one member, since some clients read only the first.
func (p page) gzip() (io.Reader, int) {
	var crc, textSize uint32
	for _, s := range p {
		crc = joinCRCs(crc, s.crc, s.size)
		textSize += uint32(s.size)
	}
	header := []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // DEFLATE, with no name, time or system
	trailer := binary.LittleEndian.AppendUint32(nil, crc)
	trailer = binary.LittleEndian.AppendUint32(trailer, textSize)
	blocks, size := p.blocks()
	return io.MultiReader(bytes.NewReader(header), blocks, bytes.NewReader(trailer)), len(header) + size + len(trailer)
}

// blocks returns the sections as one DEFLATE stream, and its size.
func (p page) blocks() (io.Reader, int) {
	final := []byte{1, 0, 0, 0xff, 0xff} // a stored block of no bytes
	var parts []io.Reader
	size := len(final)
	for _, s := range p {
		parts = append(parts, bytes.NewReader(s.deflated))
		size += len(s.deflated)
	}
	return io.MultiReader(append(parts, bytes.NewReader(final))...), size
}

// joinCRCs returns the CRC-32 of two texts in a row. A CRC is a polynomial, and each
// byte of the second text multiplies that of the first by x⁸.
func joinCRCs(first, second uint32, secondSize int) uint32 {
	power := uint32(1) << (31 - 8)
	for n := secondSize; n > 0; n >>= 1 {
		if n&1 != 0 {
			first = multiply(first, power)
		}
		power = multiply(power, power)
	}
	return first ^ second
}

// multiply returns a times b modulo the CRC's polynomial. Bit 31 is the term x⁰.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		if a>>31 != 0 {
			product ^= b
		}
		b = b>>1 ^ (b&1)*crc32.IEEE
	}
	return product
}
