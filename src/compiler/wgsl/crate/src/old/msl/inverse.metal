[](auto m) {
    constexpr int n = $N;
    decltype(m) result = {};
    for (int i = 0; i < n; ++i) {
        result[i][i] = 1;
    }
    for (int i = 0; i < n; ++i) {
        int pivot = i;
        for (int j = i + 1; j < n; ++j) {
            pivot = metal::abs(m[j][i]) > metal::abs(m[pivot][i]) ? j : pivot;
        }
        const auto column = m[pivot] / m[pivot][i], partner = result[pivot] / m[pivot][i];
        m[pivot] = m[i];
        result[pivot] = result[i];
        for (int j = 0; j < n; ++j) {
            result[j] = j == i ? partner : result[j] - partner * m[j][i];
            m[j] = j == i ? column : m[j] - column * m[j][i];
        }
    }
    return result;
}($0)
