package model

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
)

func encoded(t *testing.T, encode func(io.Writer, image.Image) error, picture image.Image) []byte {
	var out bytes.Buffer
	if err := encode(&out, picture); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func gray(w, h int) image.Image                   { return image.NewGray(image.Rect(0, 0, w, h)) }
func encodeJPEG(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }
func encodeGIF(w io.Writer, m image.Image) error  { return gif.Encode(w, m, nil) }

func TestImageIsFittedToEveryProvider(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 700, 700))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	webp, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	for name, c := range map[string]struct {
		data          []byte
		mediaType     string
		width, height int
		kept          bool
	}{
		"small png":  {encoded(t, png.Encode, gray(3, 2)), "image/png", 3, 2, true},
		"small jpeg": {encoded(t, encodeJPEG, gray(3, 2)), "image/jpeg", 3, 2, true},
		"gif":        {encoded(t, encodeGIF, gray(3, 2)), "image/png", 3, 2, false},
		"bmp":        {encoded(t, bmp.Encode, gray(3, 2)), "image/png", 3, 2, false},
		"webp":       {webp, "image/png", 1, 1, false},
		"wide":       {encoded(t, encodeJPEG, gray(4000, 100)), "image/jpeg", 2000, 50, false},
		"sliver":     {encoded(t, png.Encode, gray(1, 9000)), "image/png", 1, 2000, false},
		"heavy":      {encoded(t, png.Encode, noise), "image/jpeg", 700, 700, false},
	} {
		got, err := FitImage(c.data)
		size, _, _ := image.DecodeConfig(bytes.NewReader(got.Data))
		if err != nil || got.MediaType != c.mediaType || http.DetectContentType(got.Data) != c.mediaType || len(got.Data) > maxImageBytes ||
			size.Width != c.width || size.Height != c.height || bytes.Equal(got.Data, c.data) != c.kept {
			t.Errorf("%s: %s of %d by %d in %d bytes, error %v", name, got.MediaType, size.Width, size.Height, len(got.Data), err)
		}
	}
}

func TestScaledImageKeepsItsContent(t *testing.T) {
	halves := image.NewNRGBA(image.Rect(0, 0, 4000, 8))
	draw.Draw(halves, image.Rect(2000, 0, 4000, 8), image.Black, image.Point{}, draw.Src)
	fitted, err := FitImage(encoded(t, png.Encode, halves))
	if err != nil {
		t.Fatal(err)
	}
	got, err := png.Decode(bytes.NewReader(fitted.Data))
	if err != nil {
		t.Fatal(err)
	}
	for x, want := range map[int]uint32{0: 0xffff, 990: 0xffff, 1010: 0, 1999: 0} {
		if red, _, _, _ := got.At(x, 3).RGBA(); red != want {
			t.Errorf("column %d is %#x", x, red)
		}
	}
}

func TestBadImageIsRefused(t *testing.T) {
	whole, bomb := encoded(t, png.Encode, gray(50, 50)), encoded(t, encodeGIF, gray(1, 1))
	copy(bomb[6:], "\xff\xff\xff\xff")
	for want, data := range map[string][]byte{"not a PNG": []byte("<svg/>"), "corrupt": whole[:len(whole)-20], "65535 by 65535": bomb} {
		if _, err := FitImage(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
