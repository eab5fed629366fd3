PASSES_CATEGORIES_ON = {
    "test_an_unseen_category_is_taken_as_missing_with_a_warning": "it hands a level on as it is, and the model warns"
}
