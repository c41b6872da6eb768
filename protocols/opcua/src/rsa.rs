//! RSA-OAEP of RFC 8017, which ring lacks. The arithmetic does not take constant time, so decryption is blinded.

use num_bigint::BigUint;
use ring::digest::{Algorithm, digest};
use ring::rand::{SecureRandom, SystemRandom};

use crate::error::{Result, error};

pub fn random(length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    SystemRandom::new().fill(&mut bytes).map_err(|_| error("the system gives no random numbers"))?;
    Ok(bytes)
}

#[derive(Clone)]
pub struct PublicKey {
    pub modulus: BigUint,
    pub exponent: BigUint,
}

impl PublicKey {
    /// Of a signature, and of an encrypted block.
    pub fn size(&self) -> usize {
        self.modulus.bits().div_ceil(8) as usize
    }

    /// How many bytes a block holds.
    pub fn capacity(&self, hash: &Algorithm) -> usize {
        self.size() - 2 * hash.output_len() - 2
    }

    fn block_of(&self, number: &BigUint) -> Vec<u8> {
        let mut block = number.to_bytes_le();
        block.resize(self.size(), 0);
        block.reverse();
        block
    }

    pub fn encrypt(&self, hash: &'static Algorithm, plain: &[u8]) -> Result<Vec<u8>> {
        let mut sealed = Vec::new();
        for piece in plain.chunks(self.capacity(hash)) {
            let (mut seed, zeros) = (random(hash.output_len())?, vec![0; self.capacity(hash) - piece.len()]);
            let mut data = [digest(hash, &[]).as_ref(), &zeros, &[1], piece].concat();
            mask(hash, &seed, &mut data);
            mask(hash, &data, &mut seed);
            let number = BigUint::from_bytes_be(&[seed, data].concat());
            sealed.extend(self.block_of(&number.modpow(&self.exponent, &self.modulus)));
        }
        Ok(sealed)
    }

    /// Says nothing of why it fails, which would help to find the key.
    pub fn decrypt(&self, secret: &BigUint, hash: &'static Algorithm, sealed: &[u8]) -> Option<Vec<u8>> {
        let (modulus, label, mut plain) = (&self.modulus, digest(hash, &[]), Vec::new());
        for block in sealed.chunks(self.size()) {
            let blind = BigUint::from_bytes_be(&random(self.size() - 1).ok()?);
            let blinded = BigUint::from_bytes_be(block) * blind.modpow(&self.exponent, modulus) % modulus;
            let mut block = self.block_of(&(blinded.modpow(secret, modulus) * blind.modinv(modulus)? % modulus));
            let (first, rest) = block.split_first_mut()?;
            let (seed, data) = rest.split_at_mut(hash.output_len());
            mask(hash, data, seed);
            mask(hash, seed, data);
            let (found, padded) = data.split_at(hash.output_len());
            let flaws =
                found.iter().zip(label.as_ref()).fold(*first, |flaws, (found, wanted)| flaws | (found ^ wanted));
            let start = padded.iter().position(|byte| *byte != 0).filter(|&start| flaws | (padded[start] ^ 1) == 0)?;
            plain.extend_from_slice(&padded[start + 1..]);
        }
        Some(plain)
    }
}

/// MGF1.
fn mask(hash: &'static Algorithm, seed: &[u8], target: &mut [u8]) {
    for (piece, counter) in target.chunks_mut(hash.output_len()).zip(0u32..) {
        let stream = digest(hash, &[seed, &counter.to_be_bytes()].concat());
        piece.iter_mut().zip(stream.as_ref()).for_each(|(byte, mask)| *byte ^= mask);
    }
}
