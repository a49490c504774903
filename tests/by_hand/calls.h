/* The calls of lesson.h that are the same for both lessons. Include it after the lesson. */

double lesson_pass(const int32_t *tokens, const int32_t *targets) {
    const double loss = forward(tokens, targets);
    backward(tokens, targets);
    return loss;
}

void lesson_update(int step) {
    update(step);
}
