//! Matrix products on slices.

/// A view of a row-major matrix, or of its transpose.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, row_stride: columns, column_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self { values, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    pub fn times(self, other: Self) -> Vec<f32> {
        let mut product = vec![0.0; self.rows * other.columns];
        self.add_product(other, &mut product);
        product
    }

    /// Adds `self × other` to the row-major `sum`.
    #[allow(unsafe_code)]
    pub fn add_product(self, other: Self, sum: &mut [f32]) {
        assert!(self.columns == other.rows && sum.len() == self.rows * other.columns, "matrix sizes differ");
        // SAFETY: a view's sizes and strides stay within its slice by construction, `sum` has just been checked, and
        // being borrowed mutably it overlaps neither factor.
        unsafe {
            gemm::gemm(
                self.rows,
                other.columns,
                self.columns,
                sum.as_mut_ptr(),
                1,
                other.columns as isize,
                true,
                self.values.as_ptr(),
                self.column_stride as isize,
                self.row_stride as isize,
                other.values.as_ptr(),
                other.column_stride as isize,
                other.row_stride as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}
