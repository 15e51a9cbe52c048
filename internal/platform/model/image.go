package model

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/webp"
)

const (
	// maxImageSide is Anthropic's limit in a request with many images.
	maxImageSide = 2000
	// maxImageBytes lets a request carry a dozen of the largest images.
	maxImageBytes = 1 << 20
	// maxImagePixels bounds the memory that decoding takes.
	maxImagePixels = 50_000_000
)

type imageFormat struct {
	size   func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	// universal is set for the formats that every provider reads.
	universal bool
}

// FitImage makes a PNG, JPEG, GIF, WebP or BMP file, known by its content, into
// a PNG or JPEG of at most 2,000 pixels a side and 1 MiB. One that is so already
// keeps its bytes. Of an animation, the first frame is kept.
func FitImage(data []byte) (Image, error) {
	mediaType := http.DetectContentType(data)
	format, ok := map[string]imageFormat{
		"image/png":  {png.DecodeConfig, png.Decode, true},
		"image/jpeg": {jpeg.DecodeConfig, jpeg.Decode, true},
		"image/gif":  {gif.DecodeConfig, gif.Decode, false},
		"image/webp": {webp.DecodeConfig, webp.Decode, false},
		"image/bmp":  {bmp.DecodeConfig, bmp.Decode, false},
	}[mediaType]
	if !ok {
		return Image{}, errors.New("not a PNG, JPEG, GIF, WebP or BMP image")
	}
	size, err := format.size(bytes.NewReader(data))
	if err != nil {
		return Image{}, fmt.Errorf("the image is corrupt: %w", err)
	}
	if size.Width < 1 || size.Height < 1 || size.Width > maxImagePixels/size.Height {
		return Image{}, fmt.Errorf("the image is %d by %d pixels, and must have from 1 to 50 million", size.Width, size.Height)
	}
	// Even an image that needs no change is decoded: a corrupt one would be
	// rejected in every later request.
	picture, err := format.decode(bytes.NewReader(data))
	if err != nil {
		return Image{}, fmt.Errorf("the image is corrupt: %w", err)
	}
	if picture.Bounds().Empty() {
		return Image{}, errors.New("the image is corrupt: its first frame is empty")
	}
	if format.universal && max(size.Width, size.Height) <= maxImageSide && len(data) <= maxImageBytes {
		return Image{MediaType: mediaType, Data: data}, nil
	}
	return shrink(picture, mediaType != "image/jpeg")
}

// shrink encodes picture at the largest size that fits. PNG keeps text sharp,
// so it is tried first for what may be a screenshot.
func shrink(picture image.Image, lossless bool) (Image, error) {
	size := picture.Bounds().Size()
	for side := min(max(size.X, size.Y), maxImageSide); ; side = side * 3 / 4 {
		scaled := scale(picture, side)
		var out bytes.Buffer
		if lossless {
			if err := png.Encode(&out, scaled); err != nil || out.Len() <= maxImageBytes {
				return Image{MediaType: "image/png", Data: out.Bytes()}, err
			}
			out.Reset()
			lossless = false
		}
		if err := jpeg.Encode(&out, scaled, &jpeg.Options{Quality: 80}); err != nil || out.Len() <= maxImageBytes {
			return Image{MediaType: "image/jpeg", Data: out.Bytes()}, err
		}
	}
}

// scale draws picture on white, since JPEG has no transparency, with its longer
// side as given.
func scale(picture image.Image, side int) image.Image {
	size := picture.Bounds().Size()
	longer := max(size.X, size.Y)
	out := image.NewRGBA(image.Rect(0, 0, max(1, size.X*side/longer), max(1, size.Y*side/longer)))
	draw.Draw(out, out.Bounds(), image.White, image.Point{}, draw.Src)
	x, y := float64(out.Rect.Dx())/float64(size.X), float64(out.Rect.Dy())/float64(size.Y)
	corner := picture.Bounds().Min
	// Scale would do the same, with a buffer of many times the image's size.
	draw.BiLinear.Transform(out, f64.Aff3{x, 0, -x * float64(corner.X), 0, y, -y * float64(corner.Y)}, picture, picture.Bounds(), draw.Over, nil)
	return out
}

// DataURL returns the image as a data: URL.
func (i Image) DataURL() string {
	return "data:" + i.MediaType + ";base64," + base64.StdEncoding.EncodeToString(i.Data)
}
