//go:build !race

package app_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"strings"
)

// aliasBomb is YAML that stands for 9^12 values.
func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return bomb
}

// crowd is a list in JSON of that many empty objects.
func crowd(n int) string { return "[" + strings.Repeat("{},", n) + "{}]" }

// zipBomb holds a backup's manifest, and a file that says it has one size and unpacks to a GiB of zeros.
func zipBomb(name string, said uint64) string {
	var out, block bytes.Buffer
	packer, _ := flate.NewWriter(&block, flate.BestCompression)
	_, _ = packer.Write(make([]byte, 1<<20))
	_ = packer.Flush() // The block ends on a whole byte, so it can be repeated.
	archive := zip.NewWriter(&out)
	manifest, _ := archive.Create("manifest.json")
	_, _ = io.WriteString(manifest, `{"format": 1}`)
	packed := strings.Repeat(block.String(), 1024)
	file, _ := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: said, CompressedSize64: uint64(len(packed))})
	_, _ = io.WriteString(file, packed)
	_ = archive.Close()
	return out.String()
}

// zipDirectory is an archive that is only a directory, of that many entries.
func zipDirectory(entries int) string {
	directory := strings.Repeat("PK\x01\x02"+strings.Repeat("\x00", 42), entries)
	end := binary.LittleEndian.AppendUint32([]byte("PK\x05\x06\x00\x00\x00\x00\x01\x00\x01\x00"), uint32(len(directory)))
	return directory + string(end) + "\x00\x00\x00\x00\x00\x00"
}

// pdfBomb is a small PDF whose one page has 16 million letters.
func pdfBomb() string {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = io.WriteString(packer, "BT "+strings.Repeat("("+strings.Repeat("a", 1000)+") Tj ", 16_000)+"ET")
	_ = packer.Close()
	return pdfOf("<< /Type /Page /Parent 2 0 R /Contents 4 0 R >>", fmt.Sprintf("<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream", packed.Len(), &packed))
}

// pdfLoop is a PDF whose list of pages holds itself.
func pdfLoop() string { return pdfOf("<< /Type /Pages /Kids [2 0 R] /Count 1 >>", "null") }

// pdfOf is a PDF with these as its objects 3, the one entry in its list of pages, and 4.
func pdfOf(entry, other string) string {
	pdf, table := "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
	for i, body := range []string{"<< /Type /Catalog /Pages 2 0 R >>", "<< /Type /Pages /Kids [3 0 R] /Count 1 >>", entry, other} {
		table += fmt.Sprintf("%010d 00000 n \n", len(pdf))
		pdf += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, body)
	}
	return fmt.Sprintf("%s%strailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", pdf, table, len(pdf))
}

// pngBomb is the start of a picture of 65,536 pixels a side.
func pngBomb() string {
	header := []byte("IHDR\x00\x01\x00\x00\x00\x01\x00\x00\x08\x06\x00\x00\x00")
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(binary.BigEndian.AppendUint32(header, crc32.ChecksumIEEE(header)))
}

// picture is a PNG of noise, which does not compress.
func picture(width, height int) string {
	noise := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var out strings.Builder
	_ = png.Encode(&out, noise)
	return out.String()
}

// zipOf is an archive of that many files of zeros, whose names have their number.
func zipOf(files int, name string, size int) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for i := range files {
		file, _ := archive.Create(fmt.Sprintf(name, i))
		_, _ = file.Write(make([]byte, size))
	}
	_ = archive.Close()
	return out.String()
}
