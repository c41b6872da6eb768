//! Java's two ways to scale, which need no more memory than the two images and a row.

/// Rows of pixels, each of three bytes, or four with alpha.
pub struct Pixels<'a> {
    pub bytes: &'a [u8],
    pub channels: usize,
    pub size: (u32, u32),
}

/// The old places that a new one covers, each with the length of the overlap. The lengths add up to `old`.
fn covered(place: u32, old: u32, new: u32) -> impl Iterator<Item = (usize, u64)> {
    let (old, new) = (u64::from(old), u64::from(new));
    let (start, end) = (u64::from(place) * old, (u64::from(place) + 1) * old);
    (start / new..end.div_ceil(new)).map(move |at| (at as usize, end.min((at + 1) * new) - start.max(at * new)))
}

impl Pixels<'_> {
    fn row(&self, y: usize) -> &[u8] {
        let length = self.size.0 as usize * self.channels;
        &self.bytes[y * length..][..length]
    }

    /// Each new pixel is the old one under its centre.
    pub fn nearest(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let under =
            |at: u32, old: u32, new: u32| ((2 * u64::from(at) + 1) * u64::from(old) / (2 * u64::from(new))) as usize;
        let columns: Vec<_> = (0..width).map(|x| under(x, self.size.0, width) * self.channels).collect();
        let mut out = Vec::with_capacity(columns.len() * height as usize * self.channels);
        for y in 0..height {
            let row = self.row(under(y, self.size.1, height));
            columns.iter().for_each(|&start| out.extend_from_slice(&row[start..][..self.channels]));
        }
        out
    }

    /// Each new pixel is the mean of the area that it covers. A colour counts as much as it is opaque.
    pub fn averaged(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let area = u64::from(self.size.0) * u64::from(self.size.1);
        let mut out = Vec::with_capacity(width as usize * height as usize * self.channels);
        let mut sums = vec![[0_u64; 4]; self.size.0 as usize];
        for y in 0..height {
            sums.fill([0; 4]);
            for (old_y, share) in covered(y, self.size.1, height) {
                for (sum, pixel) in sums.iter_mut().zip(self.row(old_y).chunks_exact(self.channels)) {
                    let weight = share * u64::from(pixel.get(3).copied().unwrap_or(u8::MAX));
                    (0..3).for_each(|channel| sum[channel] += weight * u64::from(pixel[channel]));
                    sum[3] += weight;
                }
            }
            for x in 0..width {
                let mut total = [0; 4];
                for (old_x, share) in covered(x, self.size.0, width) {
                    (0..4).for_each(|channel| total[channel] += share * sums[old_x][channel]);
                }
                let divisors = [total[3].max(1), total[3].max(1), total[3].max(1), area];
                out.extend(total.iter().zip(divisors).take(self.channels).map(|(sum, by)| ((sum + by / 2) / by) as u8));
            }
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_or_averages() {
        let row = Pixels { bytes: &[0, 0, 0, 90, 90, 90, 30, 30, 30], channels: 3, size: (3, 1) };
        assert_eq!(row.nearest((1, 2)), [90; 6]);
        assert_eq!(row.averaged((2, 1)), [30, 30, 30, 50, 50, 50]);
        let half_clear = Pixels { bytes: &[200, 0, 0, 255, 0, 255, 0, 0], channels: 4, size: (1, 2) };
        assert_eq!(half_clear.averaged((1, 1)), [200, 0, 0, 128]);
    }
}
