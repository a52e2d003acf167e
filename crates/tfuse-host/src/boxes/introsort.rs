//! An unstable sort that leaves ties in the order in which C++'s `std::sort` leaves them on Linux.

/// Runs this short are not partitioned.
const SHORT: usize = 16;

/// Sorts from the highest key down. No key may be NaN.
pub fn sort_descending<T>(items: &mut [T], key: impl Fn(&T) -> f32 + Copy) {
    sort(items, 2 * items.len().max(1).ilog2(), key);
}

fn sort<T>(items: &mut [T], depth: u32, key: impl Fn(&T) -> f32 + Copy) {
    if items.len() <= SHORT || depth == 0 {
        // Adding zero makes the two zeros equal.
        return items.sort_by(|a, b| (key(b) + 0.0).total_cmp(&(key(a) + 0.0)));
    }
    let cut = partition(items, key);
    let (front, back) = items.split_at_mut(cut);
    sort(front, depth - 1, key);
    sort(back, depth - 1, key);
}

/// Hoare's partition around the median of three items, which also keep each scan in bounds.
fn partition<T>(items: &mut [T], key: impl Fn(&T) -> f32) -> usize {
    let (second, middle, last) = (1, items.len() / 2, items.len() - 1);
    let precedes = |a: usize, b: usize| key(&items[a]) > key(&items[b]);
    let median = match (precedes(second, middle), precedes(middle, last), precedes(second, last)) {
        (true, true, _) | (false, false, false) => middle,
        (true, false, true) | (false, true, false) => last,
        _ => second,
    };
    items.swap(0, median);
    let (pivot, mut low, mut high) = (key(&items[0]), 1, last);
    loop {
        while key(&items[low]) > pivot {
            low += 1;
        }
        while pivot > key(&items[high]) {
            high -= 1;
        }
        if low >= high {
            return low;
        }
        items.swap(low, high);
        (low, high) = (low + 1, high - 1);
    }
}
